#include "tests/support/test_support.h"

#include <QCoreApplication>

int main(int argc, char** argv)
{
    const QCoreApplication application(argc, argv);
    return ckptview::test::runTests(argc, argv);
}
