// Serves Pulumi's Kubernetes provider, whose plugin is in no package registry.
package main

import (
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

func main() {
	// The two schemas serve only SDK generation and conversion from Terraform.
	provider.Serve("kubernetes", version.Version, []byte("{}"), []byte("{}"))
}
