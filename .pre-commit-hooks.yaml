- id: ctxhealth-secrets
  name: ctxhealth secrets
  description: Refuses a commit that holds a secret, and prints none of it.
  # Not in `args`, which a user's own would replace, leaving a hook that never fails.
  entry: ctxhealth secrets --fail-on critical --no-personal
  args: []
  language: python
  types: [text]
  require_serial: true

# Any file may be one that a spec names, so these run on every commit, on the specs in `args`.
- id: ctxhealth-pack-validate
  name: ctxhealth pack validate
  description: Checks pack specs, and the files that they name.
  entry: ctxhealth pack validate
  args: [pack.yaml]
  language: python
  pass_filenames: false
  always_run: true

- id: ctxhealth-pack-eval
  name: ctxhealth pack eval
  description: Runs the evals of pack specs.
  entry: ctxhealth pack eval
  args: [pack.yaml]
  language: python
  pass_filenames: false
  always_run: true
