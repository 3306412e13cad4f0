version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [errorlint, lll, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
