apiVersion: v2
appVersion: "0.1.0"
description: The slipway operator
name: slipway
version: "0.1.0"
