// Run from source, so that the JVM loads, compiles and optimizes the Java compiler.
public class Hello {
  public static void main(String[] arguments) {
    System.out.println(java.util.stream.IntStream.range(0, 1000000).boxed().map(String::valueOf).count());
  }
}
