apiVersion: v2
name: hoarder
version: 1.0.0
description: Holds data in every way there is, and has fields that others fill in.
