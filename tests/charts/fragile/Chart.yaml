apiVersion: v2
name: fragile
version: 1.0.0
description: Shows any slip in a move, with a generated password, a claim and a hook.
