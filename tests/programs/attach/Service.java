// Allocates on and off its heap, compresses and starts threads until the file "stop" exists. It throws at any error.
import java.io.File;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

public class Service {
  static void serve(int round) throws Exception {
    byte[] text = ("request " + round).repeat(500).getBytes();
    Deflater deflater = new Deflater();
    deflater.setInput(text);
    deflater.finish();
    ByteBuffer packed = ByteBuffer.allocateDirect(7777);
    deflater.deflate(packed);
    deflater.end();
    Inflater inflater = new Inflater();
    inflater.setInput(packed.flip());
    byte[] again = new byte[text.length];
    inflater.inflate(again);
    inflater.end();
    if (!Arrays.equals(text, again)) throw new AssertionError("round " + round);
  }

  public static void main(String[] arguments) throws Exception {
    serve(0);
    System.out.println("ready");
    for (int round = 1; !new File("stop").exists(); ++round) {
      serve(round);
      Thread thread = new Thread(Thread::yield);
      thread.start();
      thread.join();
      Thread.sleep(1);
      if (round % 500 == 0) System.gc();
    }
  }
}
