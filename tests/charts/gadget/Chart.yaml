apiVersion: v2
name: gadget
version: 1.0.0
description: Has a CRD in crds/ and a resource of that kind.
