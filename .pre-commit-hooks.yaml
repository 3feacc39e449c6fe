- id: sayso-audit
  name: sayso audit
  description: Shows where an AI agent can act with no gate, or unprompted with no consent and no notice
  entry: sayso audit
  language: system
  # A path from a trigger to a tool crosses files, so the whole project is read.
  pass_filenames: false
  always_run: true
