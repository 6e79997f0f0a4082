package decision

import (
	"cmp"
	"math"
	"strconv"
)

// round drops the residue that floating-point sums leave.
func round(x float64) float64 {
	if math.Abs(x) > 1e9 {
		return x
	}
	return math.Round(x*1e6)/1e6 + 0 // Adding zero turns -0 into 0.
}

// number prints a figure as the engine compares it.
func number(x float64) string { return strconv.FormatFloat(round(x), 'f', -1, 64) }

// dollars prints a figure to two decimals, unless that would carry it onto or over the limit.
func dollars(x, limit float64) string {
	text := strconv.FormatFloat(x, 'f', 2, 64)
	if short, _ := strconv.ParseFloat(text, 64); cmp.Compare(short, limit) != cmp.Compare(round(x), limit) {
		return number(x)
	}
	return text
}

// brief is dollars without the trailing zeros.
func brief(x, limit float64) string {
	short, _ := strconv.ParseFloat(dollars(x, limit), 64)
	return number(short)
}
