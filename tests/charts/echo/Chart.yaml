apiVersion: v2
name: echo
version: 1.0.0
description: Shows the values that it was given, with their types.
