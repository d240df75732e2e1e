apiVersion: v2
name: moody
version: 1.0.0
description: Renders by release state and by Helm's version.
