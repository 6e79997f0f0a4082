// Package e2e tests Karve's overlays against Karpenter's own controllers and the
// AWS provider's own launch code. It is a module of its own, so that users of
// Karve do not inherit the AWS SDK. Nothing here calls AWS.
package e2e
