package main

func Example() {
	main()
	// Output:
	// reading from 0
	//   ready: /warehouse/squares/thousand=0
	//   ready: /warehouse/squares/thousand=1
	// reading from 2000
	//   ready: /warehouse/squares/thousand=2
}
