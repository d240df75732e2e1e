apiVersion: v2
name: generator
version: 1.0.0
description: Makes up passwords and a certificate on every render.
