caps: {}
