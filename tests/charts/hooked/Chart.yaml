apiVersion: v2
name: hooked
version: 1.0.0
description: Has a Job for each install, upgrade and delete hook.
