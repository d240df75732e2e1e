password: ""
port: 80
