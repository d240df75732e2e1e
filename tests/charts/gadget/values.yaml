spec: {size: 1}
# Names of further ConfigMaps.
extras: []
env: {}
ports: {http: 80}
