/** The part of jstat that is used here. The package ships no types. */
declare module "jstat" {
  const jStat: {
    readonly beta: { inv(probability: number, alpha: number, beta: number): number };
  };
  export default jStat;
}
