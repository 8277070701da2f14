name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-latest
    container:
      image: python:3.15 # Debian, whose chromium and firefox-esr packages `.ci/run` installs. uv fetches Python 3.14.
      options: --init # Reaps the worker processes that the interruption tests orphan.
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.14", "3.15"]
    env:
      UV_PYTHON: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@v6
      # The public cohorts and format examples are other people's files, which the repository does not hold.
      - run: .ci/run --allow-skips
