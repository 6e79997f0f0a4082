// Package spelling reads the names of AWS's things as people and AWS write them.
package spelling

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/internal/yamldoc"
)

var (
	// accountID also takes the groups of four that AWS's console shows.
	accountID = regexp.MustCompile(`^(\d{4})[- ]?(\d{4})[- ]?(\d{4})$`)
	// damagedID is an id that lost digits, or that a spreadsheet took for a number.
	damagedID = regexp.MustCompile(`\d{10}|^[\d\s.,-]{10,}$|^\d[.,]\d+[eE]\+?\d+$`)
)

// Account reads an account id. It keeps a name such as "prod", and refuses what
// is nearly an id: that would silently be another account.
func Account(text string) (string, error) {
	trimmed := strings.TrimSpace(text)
	if groups := accountID.FindStringSubmatch(trimmed); groups != nil {
		return groups[1] + groups[2] + groups[3], nil
	}
	if damagedID.MatchString(trimmed) {
		return "", fmt.Errorf("%s is not an AWS account id; write all 12 digits, with any leading zeros", yamldoc.Quote(text))
	}
	return text, nil
}

// The kinds of Savings Plan that cover no EC2 instance.
const (
	SageMakerPlan capacity.Kind = "SageMaker"
	DatabasePlan  capacity.Kind = "Database"
)

// Kind reads a kind of capacity. What it does not know it keeps, for validation to name.
func Kind(text string) (capacity.Kind, error) {
	word := strings.TrimSuffix(yamldoc.Fold(text), "s")
	switch strings.TrimSuffix(strings.TrimSuffix(word, "savingsplan"), "sp") {
	case "compute":
		return capacity.ComputeSavingsPlan, nil
	case "ec2instance", "ec2":
		return capacity.EC2InstanceSavingsPlan, nil
	case "reservedinstance", "ri":
		return capacity.ReservedInstances, nil
	case "sagemaker":
		return SageMakerPlan, nil
	case "database":
		return DatabasePlan, nil
	}
	return capacity.Kind(text), nil
}

// Platform reads a platform or one of AWS's product descriptions. What it does
// not know it keeps, for validation to name.
func Platform(text string) (capacity.Platform, error) {
	word := strings.TrimSuffix(yamldoc.Fold(text), "(amazonvpc)")
	switch platform := capacity.Platform(strings.TrimSuffix(word, "/unix")); platform {
	case capacity.Linux, capacity.Windows, capacity.OtherPlatform, capacity.UnknownPlatform:
		return platform, nil
	}
	for _, licensed := range []string{"sql", "redhat", "rhel", "suse", "ubuntupro"} {
		if strings.Contains(word, licensed) {
			return capacity.OtherPlatform, nil
		}
	}
	return capacity.Platform(text), nil
}

// Tenancy reads a tenancy, which AWS's bills call shared where its API says default.
func Tenancy(text string) (capacity.Tenancy, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if word == "shared" {
		return capacity.DefaultTenancy, nil
	}
	return capacity.Tenancy(word), nil
}
