package decision

import (
	"slices"
	"strings"

	"github.com/karve/karve/internal/yamldoc"
)

// telltaleKeys are settings that no host is likely to have for itself.
var telltaleKeys = []string{"utilizationThreshold", "onlyAccount", "assumeReservedInstancesIdle", "holdFor", "expiryLead"}

// reportMisplaced finds settings outside overlayManagement, where ignoring them
// would run the engine on defaults that the user believes to have changed.
func reportMisplaced(root *yamldoc.Value, settings []string) {
	block := root.Get(configKey)
	var stray []*yamldoc.Value
	hostKeys := 0
	for key, value := range root.Quiet().Members("") {
		switch {
		case key == configKey:
		case yamldoc.Distance(key, configKey) <= 3:
			root.Get(key).Errorf("this looks like a misspelling of %s; correct it", configKey)
		case block != nil:
			if isTelltale(key, value) && block.Get(key) == nil {
				root.Get(key).Errorf("this setting is read only under %s; indent it", configKey)
			}
		case key == "overlays" && slices.ContainsFunc([]string{"utilizationThreshold", "weights", "naming", "disabled"}, func(k string) bool { return value.Get(k) != nil }):
			root.Get(key).Errorf("this is Veneer's block; move utilizationThreshold and weights under %s, and give aws.region as region there", configKey)
		case slices.Contains(settings, key):
			stray = append(stray, root.Get(key))
		default:
			hostKeys++
			if inner := findSettings(value, 3); inner != nil {
				root.Get(key).Errorf("%s on line %d is not read: the settings belong under %s, at the top level of the file", inner.Path(), inner.Line(), configKey)
			}
		}
	}
	for _, value := range stray {
		if hostKeys == 0 || isTelltale(value.Path(), value) {
			value.Errorf(`this setting is read only under %s; put the line "%[1]s:" above the settings, and indent them`, configKey)
		}
	}
}

func isTelltale(key string, value *yamldoc.Value) bool {
	if key == "weights" || key == "prices" {
		for _, kind := range kinds {
			if value.Get(string(kind)) != nil {
				return true
			}
		}
	}
	return slices.Contains(telltaleKeys, key)
}

// findSettings looks for the settings under another key, as in a chart's values or a ConfigMap's manifest.
func findSettings(v *yamldoc.Value, depth int) *yamldoc.Value {
	if strings.Contains("\n"+v.Text(), "\n"+configKey+":") {
		return v
	}
	if depth == 0 || !v.IsMapping() {
		return nil
	}
	for key, value := range v.Members("") {
		if key == configKey || isTelltale(key, value) {
			return value
		}
		if inner := findSettings(value, depth-1); inner != nil {
			return inner
		}
	}
	return nil
}
