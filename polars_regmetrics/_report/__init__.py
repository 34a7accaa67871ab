"""The report: findings drawn from the tables, and the page that words them."""
