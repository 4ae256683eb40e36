# The scored checks that need what majordomus does not have.
server:
  # Sampling
  - tools-call-sampling
  # Logging
  - logging-set-level
  - tools-call-with-logging
  # Subscriptions
  - resources-subscribe
  - resources-unsubscribe
  # Elicitation over HTTP, which in this revision needs a session
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  # Only a warning: it checks nothing unless the server gives it a session
  - server-sse-multiple-streams:server-sse-multiple-streams-session
