// Package costtest shows how to unit-test your own thresholds against the fake
// source. The example is its test file, which compiles no Kubernetes code:
//
//	go test -v ./examples/costtest
package costtest
