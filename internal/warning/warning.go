// Package warning marks the warnings of this module's sources that are only about their lists of RIs.
package warning

import "strings"

// AboutRIs starts such a warning. When an inventory replaces the list, its warnings go with it.
const AboutRIs = "Reserved Instances: "

// IsAboutRIs reports whether a warning is only about a list of RIs.
func IsAboutRIs(warning string) bool { return strings.HasPrefix(warning, AboutRIs) }
