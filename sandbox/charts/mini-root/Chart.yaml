apiVersion: v2
name: mini-root
description: A root that renders one Argo CD Application for each entry of its values.
version: 1.0.0
