site_name: tfseqgen
# The site is the repository itself, so that one link works both here and on a code host.
docs_dir: .
site_dir: site
exclude_docs: |
  *
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/*.md
  !/docs/figures/*
  !/examples/*.py
  !/saved_models/*.md
  !/tfseqgen/**/*.py
plugins: [search, same-dir]
hooks: [docs/reference.py]  # Builds docs/api.md from the docstrings.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true}}]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - README.md
  - docs/install.md
  - Tutorials:
      - docs/tutorial-fine-tune.md
      - docs/tutorial-chat.md
      - docs/tutorial-json.md
  - Training:
      - docs/models.md
      - docs/pretrained.md
      - docs/chat.md
      - docs/structured.md
      - docs/distill.md
      - docs/unpaired.md
  - Improving:
      - docs/rewards.md
      - docs/ratings.md
      - docs/adversarial.md
      - docs/checking.md
  - Using a model:
      - docs/decoding.md
      - docs/scoring.md
      - docs/export.md
      - docs/records.md
      - saved_models/translator.md
      - saved_models/quickstart.md
  - Other tasks:
      - docs/alignment.md
      - docs/words.md
      - docs/images.md
  - Data:
      - docs/text.md
      - docs/tables.md
      - docs/data.md
  - Reference:
      - docs/commands.md
      - docs/long-runs.md
      - docs/extending.md
      - docs/methods.md
      - docs/benchmarks.md
      - docs/api.md
  - CHANGELOG.md
  - CONTRIBUTING.md
