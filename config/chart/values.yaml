image: slipway:0.1.0
providers: []
