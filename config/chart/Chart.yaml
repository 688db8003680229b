apiVersion: v2
appVersion: "0.1.0"
description: Cluster API's Cluster and Machine kinds as CRDs, with controllers and webhooks
name: slipway
version: "0.1.0"
