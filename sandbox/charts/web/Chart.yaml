apiVersion: v2
name: web
description: An example of a stateless tool.
version: 1.0.0
