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
      - docs/tutorial-rl.md
      - docs/tutorial-ship.md
      - docs/tutorial-chat.md
      - docs/tutorial-json.md
  - Guide:
      - docs/models.md
      - docs/pretrained.md
      - docs/chat.md
      - docs/rewards.md
      - docs/reconstruction.md
      - docs/rating.md
      - docs/ratings.md
      - docs/verdicts.md
      - docs/checking.md
      - docs/structured.md
      - docs/distill.md
      - docs/unpaired.md
      - docs/scoring.md
      - docs/metrics.md
      - docs/export.md
      - docs/gguf.md
  - More tasks:
      - docs/adversarial.md
      - docs/further-training.md
      - docs/alignment.md
      - docs/words.md
      - docs/images.md
      - docs/objectives.md
      - docs/backbones.md
  - Reference:
      - docs/commands.md
      - docs/decoding.md
      - docs/text.md
      - docs/tables.md
      - docs/real-text.md
      - docs/long-runs.md
      - docs/records.md
      - docs/scale.md
      - docs/data.md
      - saved_models/translator.md
      - saved_models/quickstart.md
      - docs/methods.md
      - docs/glossary.md
      - docs/benchmarks.md
      - docs/api.md
  - CHANGELOG.md
  - CONTRIBUTING.md
