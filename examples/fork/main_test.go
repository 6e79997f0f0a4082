package main

// The prices are 40% and 10% of $0.068, 5% of $0.096 and 2.5% of $0.17.
func Example() {
	main()
	// Output:
	// IDLE                  CHEAPEST OFFERING
	// nothing               c6g.large  spot       $0.02720/h
	// a Compute plan        c6g.large  on-demand  $0.00680/h
	// and an m5 plan        m5.large   on-demand  $0.00480/h
	// and a c5.xlarge RI    c5.xlarge  on-demand  $0.00425/h
	// nothing any more      c6g.large  spot       $0.02720/h
}
