/** Programs that are run by hand: the demo, the benchmark, the soak test and the generators. */
package ingestgc.lab;
