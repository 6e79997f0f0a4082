// Package bench holds the benchmarks of "make bench". Each reports ratios
// between things that take turns within one run, so they hold on any machine.
package bench
