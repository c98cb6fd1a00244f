#include "core/host/server.h"
#include "tests/support/test_support.h"

#include <QCoreApplication>

int main(int argc, char** argv)
{
    // For host_test.cpp, so that the sanitizers watch both ends.
    if (argc == 2 && std::string_view(argv[1]) == "serve") {
        ckptview::serve();
    }
    const QCoreApplication application(argc, argv);
    return ckptview::test::runTests(argc, argv);
}
