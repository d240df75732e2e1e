apiVersion: v2
name: inbox
description: A stand-in for a mail catcher.
version: 1.0.0
