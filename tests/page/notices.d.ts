// The build writes this file, and the bundler makes it a string.
declare module "notices.txt" {
  const text: string;
  export default text;
}
