#include "core/host/server.h"
#include "core/io/process.h"
#include "tests/support/test_support.h"

#include <QCoreApplication>

int main(int argc, char** argv)
{
    ckptview::prepareProcess();
    // It stands for ssh and the host in host_test.cpp, so that the sanitizers watch both ends.
    if (argc > 1 && std::string_view(argv[1]) == "as-ssh") {
        ckptview::serve();
    }
    const QCoreApplication application(argc, argv);
    return ckptview::test::runTests(argc, argv);
}
