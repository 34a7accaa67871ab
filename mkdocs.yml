site_name: polars-regmetrics
strict: true
use_directory_urls: false  # so that the site also opens from a folder
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
plugins: [search]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, toc]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
nav:
  - Start:
      - First steps: index.md
      - A walk-through: walkthrough.md
      - expressions.md
      - tables.md
      - Other frames: frames.md
      - scikit-learn.md
  - Choose a metric: [choosing.md, custom-metrics.md, reference.md]
  - Compare models: [uncertainty.md]
  - Forecast: [forecasting.md]
  - Diagnose: [diagnosis.md, report.md]
  - Run in production: [gate.md, production.md, summaries.md, summary-format.md]
  - Look up: [api.md, methods.md, performance.md, architecture.md]
