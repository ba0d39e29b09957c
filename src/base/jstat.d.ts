/** The part of jstat that is used here. The package ships no types. */
declare module "jstat" {
  const jStat: {
    readonly beta: { inv(probability: number, alpha: number, beta: number): number };
    /** The regularized incomplete beta function. */
    ibeta(x: number, alpha: number, beta: number): number;
    /** The logarithm of the beta function. */
    betaln(alpha: number, beta: number): number;
  };
  export default jStat;
}
