// Tests use the names of all rooms without their namespaces.
#pragma once

namespace spillway {

namespace sys {}
namespace memory {}
namespace ranks {}
namespace device {}
namespace schedule {}
namespace estimate {}
namespace tiles {}
namespace expression {}
namespace grid {}
namespace nn {
struct Variable;
}
namespace io {}
namespace labels {}
namespace formats {}
namespace catalog {}
namespace loader {}
namespace models {}
namespace jobs {}
namespace cli {}

using namespace sys;
using namespace memory;
using namespace ranks;
using namespace device;
using namespace schedule;
using namespace estimate;
using namespace tiles;
using namespace expression;
using namespace grid;
using namespace nn;
using namespace io;
using namespace labels;
using namespace formats;
using namespace catalog;
using namespace loader;
using namespace models;
using namespace jobs;
using namespace cli;

namespace test {
using nn::Variable;  // Files have variables too.
}

}  // namespace spillway
