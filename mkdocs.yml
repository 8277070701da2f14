site_name: bvkit
site_description: Classify bacterial vaginosis from vaginal microbiome abundance tables
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            extensions: [unpack_typeddict]
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Getting started: index.md
  - Input data:
      - input.md
      - leakage.md
      - pipelines.md
      - taxa.md
      - datasets.md
  - Analyses:
      - report.md
      - importance.md
      - compare.md
      - explain.md
      - panel.md
      - assay.md
  - Classifying new samples:
      - describe.md
      - predict.md
      - calibrate.md
      - builtin-model.md
  - Scripting and scaling:
      - python.md
      - clusters.md
      - workflows.md
      - limits.md
      - benchmarks.md
  - Methods:
      - methods.md
      - forest.md
      - learners.md
      - validation.md
      - papers.md
  - Reference:
      - commands.md
      - api.md
      - model-format.md
      - architecture.md
