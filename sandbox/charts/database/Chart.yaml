apiVersion: v2
name: database
description: An example of a tool with a volume and a password.
version: 1.0.0
