name: playground
description: Argo CD and a platform's tools, each owned by Helm, an Application or an app-of-apps root
runtime: python
stackConfigDir: stacks
