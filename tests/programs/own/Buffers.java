// Direct buffers, which the virtual machine takes from malloc.
import java.nio.ByteBuffer;

public class Buffers {
  static ByteBuffer kept;

  static void keepFrame() {
    kept = ByteBuffer.allocateDirect(60000000);
  }

  public static void main(String[] arguments) {
    keepFrame();
  }
}
