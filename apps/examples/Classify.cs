// Trains a classifier on arrays in memory through the C interface, and reads its labels back.
// With mono: mcs Classify.cs && mono Classify.exe
using System;
using System.Runtime.InteropServices;

static class Classify {
  const string Library = "libspillway.so.0";
  const double Forever = -1;

  [DllImport(Library)] static extern IntPtr spillway_message();
  [DllImport(Library)] static extern int spillway_options_create(out IntPtr options);
  [DllImport(Library)] static extern int spillway_options_set(IntPtr options, string name, string value);
  [DllImport(Library)] static extern int spillway_options_set_array(IntPtr options, string name, IntPtr array);
  [DllImport(Library)] static extern void spillway_options_free(IntPtr options);
  [DllImport(Library)] static extern int spillway_array_open(string name, IntPtr options, out IntPtr array);
  [DllImport(Library)] static extern int spillway_array_borrow(IntPtr values, string type, int rank, long[] shape, out IntPtr array);
  [DllImport(Library)] static extern void spillway_array_free(IntPtr array);
  [DllImport(Library)] static extern int spillway_start(string command, IntPtr options, out IntPtr job);
  [DllImport(Library)] static extern int spillway_start_read(IntPtr array, IntPtr buffer, UIntPtr bytes, string type, IntPtr options, out IntPtr job);
  [DllImport(Library)] static extern int spillway_job_wait(IntPtr job, double seconds);
  [DllImport(Library)] static extern int spillway_job_number(IntPtr job, string path, out double number);
  [DllImport(Library)] static extern void spillway_job_free(IntPtr job);

  static void Check(int status) {
    if (status != 0) throw new InvalidOperationException(Marshal.PtrToStringAnsi(spillway_message()));
  }

  // Names and values take turns in `settings`. Returns one figure of the summary.
  static double Run(string command, string figure, params object[] settings) {
    IntPtr options, job = IntPtr.Zero;
    Check(spillway_options_create(out options));
    try {
      for (int i = 0; i < settings.Length; i += 2) {
        object value = settings[i + 1];
        Check(value is IntPtr ? spillway_options_set_array(options, (string)settings[i], (IntPtr)value)
                              : spillway_options_set(options, (string)settings[i], (string)value));
      }
      Check(spillway_start(command, options, out job));
      Check(spillway_job_wait(job, Forever));
      double number;
      Check(spillway_job_number(job, figure, out number));
      return number;
    } finally {
      spillway_job_free(job);
      spillway_options_free(options);
    }
  }

  static void Main() {
    const int Rows = 2000;
    var random = new Random(1);
    var points = new float[Rows, 2];
    var inside = new long[Rows];
    var labels = new long[Rows];
    for (int row = 0; row < Rows; ++row) {
      double x = 2 * random.NextDouble() - 1, y = 2 * random.NextDouble() - 1;
      points[row, 0] = (float)x;
      points[row, 1] = (float)y;
      inside[row] = x * x + y * y < 0.6 ? 1 : 0;
    }

    // Jobs use these from threads of their own, so the collector must not move them.
    GCHandle[] pins = Array.ConvertAll(new object[] { points, inside, labels }, array => GCHandle.Alloc(array, GCHandleType.Pinned));
    IntPtr inputs, targets, answers, job;
    Check(spillway_array_borrow(pins[0].AddrOfPinnedObject(), "float32", 2, new long[] { Rows, 2 }, out inputs));
    Check(spillway_array_borrow(pins[1].AddrOfPinnedObject(), "int64", 1, new long[] { Rows }, out targets));
    double steps = Run("train", "result.steps", "x", inputs, "y", targets, "model", "mlp:32,32", "lr", "0.01", "epochs", "20",
                       "out", "circle", "force", "true");
    Run("predict", "result.samples", "model", "circle", "x", inputs, "out", "labels.npy", "force", "true");

    Check(spillway_array_open("labels.npy", IntPtr.Zero, out answers));
    Check(spillway_start_read(answers, pins[2].AddrOfPinnedObject(), (UIntPtr)(Rows * sizeof(long)), "int64", IntPtr.Zero, out job));
    Check(spillway_job_wait(job, Forever));
    spillway_job_free(job);
    foreach (IntPtr array in new[] { inputs, targets, answers }) spillway_array_free(array);
    foreach (GCHandle pin in pins) pin.Free();

    int right = 0;
    for (int row = 0; row < Rows; ++row) right += labels[row] == inside[row] ? 1 : 0;
    Console.WriteLine("after {0} steps, {1} of {2} labels are right", steps, right, Rows);
  }
}
