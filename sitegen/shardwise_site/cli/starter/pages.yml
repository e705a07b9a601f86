# Builds this folder's Markdown and publishes it on GitHub Pages.
# Once, under Settings > Pages, choose GitHub Actions as the source.
name: Pages

on:
  push:
    branches: [main, master]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The version that runs in the page, so that the engine can be compiled ahead of time.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - uses: actions/cache@v5
        with:
          path: ~/.cache/shardwise
          key: shardwise-${{ hashFiles('.github/shardwise/*.whl') }}
      # The copy of Shardwise that `shardwise new` saved, so the site is built as it was previewed.
      - run: python -m pip install .github/shardwise/shardwise-*.whl
      - run: shardwise build . --out dist --strict
      - uses: actions/upload-pages-artifact@v5
        with:
          path: dist

  deploy:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
