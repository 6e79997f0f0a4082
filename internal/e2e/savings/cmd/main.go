// Command cmd runs the savings benchmark and prints its tables.
//
//	go run ./savings/cmd                   # prints, and writes no file
//	go run ./savings/cmd -docs ../../docs  # also rewrites the tables and the plot of savings.md
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/karve/karve/internal/e2e/savings"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "savings:", err)
		os.Exit(1)
	}
}

func run() error {
	docs := flag.String("docs", "", "rewrite savings.md and savings.svg in this `directory`")
	first := flag.Uint64("seed", 201, "the first seed; tune on others than those reported")
	weeks := flag.Uint64("weeks", 3, "how many weeks to simulate of each scenario, each with the next seed")
	flag.Parse()
	if flag.NArg() > 0 || *weeks == 0 {
		return errors.New("takes no arguments, and -weeks must be 1 or more")
	}
	var page []byte
	pagePath := filepath.Join(*docs, "savings.md")
	if *docs != "" {
		var err error
		if page, err = os.ReadFile(pagePath); err != nil {
			return err
		}
	}
	var seeds []uint64
	for i := range *weeks {
		seeds = append(seeds, *first+i)
	}

	fmt.Printf("Simulating a week of each scenario with the seeds %v. See docs/savings.md for the method.\n", seeds)
	fmt.Print("A policy's cell is: share captured / replacements per node per day / overlay writes per day.\n\n")
	report, err := savings.Benchmark(seeds)
	if err != nil {
		return err
	}
	for _, table := range report.Tables {
		fmt.Printf("%s:\n%s\n", table.Name, table.Markdown)
	}
	fmt.Println(report.Verdict)
	if *docs == "" {
		return nil
	}

	text, err := withTables(string(page), report.Tables)
	if err != nil {
		return fmt.Errorf("%s: %w", pagePath, err)
	}
	if err := os.WriteFile(pagePath, []byte(text), 0o600); err != nil { //nolint:gosec // The user names the directory.
		return err
	}
	return drawDay(filepath.Join(*docs, "savings.svg"), *first)
}

// withTables replaces what stands between each table's markers.
func withTables(page string, tables []savings.Table) (string, error) {
	for _, table := range tables {
		start, end := "<!-- "+table.Name+" -->\n", "<!-- /"+table.Name+" -->"
		before, rest, _ := strings.Cut(page, start)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return "", fmt.Errorf("no %q followed by %q", start, end)
		}
		page = before + start + "\n" + table.Markdown + "\n" + end + after
	}
	return page, nil
}
