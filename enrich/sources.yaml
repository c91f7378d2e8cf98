search:
  google: [=google.*]
