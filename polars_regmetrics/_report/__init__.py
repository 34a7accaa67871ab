"""The HTML report: findings taken from the library's tables, and the page that shows them."""
