package decision

import (
	"errors"
	"fmt"
	"strings"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/internal/spelling"
	"github.com/karve/karve/internal/yamldoc"
)

const (
	configKey    = "overlayManagement"
	maxConfigMiB = 4
)

// ParseConfig reads the settings under overlayManagement in a YAML or JSON file,
// on top of [DefaultConfig]. It reports every fault at once, each with its line,
// and leaves a missing region to the caller.
//
// Keys outside overlayManagement are the host's and are ignored. A file without
// that block gives the defaults, unless it plainly has these settings in the
// wrong place. A single setting left blank is an error, since that is what an
// unset template variable leaves behind.
func ParseConfig(yaml []byte) (Config, error) {
	cfg, err := parseConfig(yaml)
	if err != nil {
		return Config{}, fmt.Errorf("invalid configuration: %w", err)
	}
	return cfg, nil
}

func parseConfig(data []byte) (Config, error) {
	root, err := yamldoc.Parse(data, maxConfigMiB)
	if errors.Is(err, yamldoc.ErrEmpty) {
		return DefaultConfig(), nil
	} else if err != nil {
		return Config{}, err
	}
	cfg := DefaultConfig()
	fields := cfg.fields()
	yamldoc.OpenMapping(yamldoc.Section(configKey, func(block *yamldoc.Value) {
		yamldoc.Mapping(fields...)(block)
		reportFaults(block, cfg.faults())
	}))(root)
	reportMisplaced(root, yamldoc.Keys(fields))
	return cfg, root.Err()
}

// reportFaults puts each fault on the line of its setting, unless that could not even be read.
func reportFaults(block *yamldoc.Value, all faults) {
	var reports []func()
	for _, f := range all[:min(len(all), yamldoc.MaxFaults)] {
		switch at := block.At(f.path); {
		case !strings.EqualFold(at.Path(), configKey+"."+f.path):
			reports = append(reports, func() { at.Errorf("%s: %v", f.path, f.err) })
		case !at.Faulty():
			reports = append(reports, func() { at.Errorf("%v", f.err) })
		}
	}
	for _, report := range reports {
		report()
	}
}

func setting[T any](key string, dst *T, parse func(string) (T, error)) yamldoc.Field {
	return yamldoc.Optional(key, yamldoc.Scalar(dst, parse))
}

func (c *Config) fields() []yamldoc.Field {
	return []yamldoc.Field{
		setting("region", &c.Region, yamldoc.Lower),
		setting("utilizationThreshold", &c.UtilizationThreshold, yamldoc.Percent),
		yamldoc.Section("weights", readPerKind(&c.Weights, yamldoc.Int)),
		yamldoc.Section("prices", readPerKind(&c.Prices, parsePrice)),
		yamldoc.Section("disabled", yamldoc.Scalars(&c.Disabled, string(capacity.ComputeSavingsPlan), spelling.Kind)),
		yamldoc.Section("families", c.readFamilies),
		yamldoc.Section("nodePools", yamldoc.Scalars(&c.NodePools, "default", yamldoc.Trimmed)),
		yamldoc.Section("requirements", c.readRequirements),
		setting("namePrefix", &c.NamePrefix, yamldoc.Trimmed),
		setting("onlyAccount", &c.OnlyAccount, spelling.Account),
		setting("assumeReservedInstancesIdle", &c.AssumeReservedInstancesIdle, yamldoc.Bool),
		yamldoc.Section("maxAge", yamldoc.Mapping(
			setting("inventory", &c.MaxAge.Inventory, yamldoc.Duration),
			setting("usage", &c.MaxAge.Usage, yamldoc.Duration),
		)),
		setting("holdFor", &c.HoldFor, yamldoc.Duration),
		setting("expiryLead", &c.ExpiryLead, yamldoc.Duration),
		yamldoc.Section("damping", yamldoc.Mapping(
			setting("resumeMargin", &c.Damping.ResumeMargin, yamldoc.Percent),
			setting("createDelay", &c.Damping.CreateDelay, yamldoc.Duration),
			setting("minRemainingDollarsPerHour", &c.Damping.MinRemainingDollarsPerHour, yamldoc.Dollars),
			setting("minIdleReservedInstances", &c.Damping.MinIdleReservedInstances, yamldoc.Int),
		)),
	}
}

func readPerKind[T int | string](p *PerKind[T], parse func(string) (T, error)) yamldoc.Reader {
	return yamldoc.Mapping(
		setting(string(capacity.ReservedInstances), &p.ReservedInstance, parse),
		setting(string(capacity.EC2InstanceSavingsPlan), &p.EC2InstanceSavingsPlan, parse),
		setting(string(capacity.ComputeSavingsPlan), &p.ComputeSavingsPlan, parse),
	)
}

// parsePrice keeps a price's spelling, and leaves all but two slips to validation.
func parsePrice(text string) (string, error) {
	price := strings.Replace(strings.TrimSpace(text), " %", "%", 1)
	if strings.Contains(price, ",") {
		return "", fmt.Errorf(`%s has a comma; write a decimal point, as in "0.00" or "-97.5%%"`, yamldoc.Quote(text))
	}
	if strings.ContainsAny(price, "−–—") {
		return "", fmt.Errorf("%s has a typographic dash; write a plain hyphen", yamldoc.Quote(text))
	}
	return price, nil
}

func (c *Config) readFamilies(v *yamldoc.Value) {
	for name, settings := range v.Members("{m5: {utilizationThreshold: 90}}") {
		var family FamilyConfig
		yamldoc.Mapping(
			setting("utilizationThreshold", &family.UtilizationThreshold, parseFamilyThreshold),
			setting("disabled", &family.Disabled, yamldoc.Bool),
		)(settings)
		if c.Families == nil {
			c.Families = map[string]FamilyConfig{}
		}
		c.Families[strings.ToLower(strings.TrimSpace(name))] = family
	}
}

// parseFamilyThreshold refuses zero, which a FamilyConfig takes for "not set".
func parseFamilyThreshold(text string) (float64, error) {
	percent, err := yamldoc.Percent(text)
	if err == nil && percent == 0 {
		err = errors.New("0 is not a threshold; to give the family no overlay, write disabled: true")
	}
	return percent, err
}

func (c *Config) readRequirements(v *yamldoc.Value) {
	for item := range v.Items("{key: kubernetes.io/arch, operator: In, values: [amd64]}") {
		var r Requirement
		yamldoc.Mapping(
			yamldoc.Required("key", yamldoc.Scalar(&r.Key, yamldoc.Trimmed)),
			yamldoc.Required("operator", yamldoc.Scalar(&r.Operator, parseOperator)),
			yamldoc.Section("values", yamldoc.Scalars(&r.Values, "amd64", yamldoc.Trimmed)),
		)(item)
		c.Requirements = append(c.Requirements, r)
	}
}

func parseOperator(text string) (Operator, error) {
	for _, operator := range []Operator{In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte, Lte} {
		if yamldoc.Fold(text) == yamldoc.Fold(string(operator)) {
			return operator, nil
		}
	}
	return Operator(text), nil
}
