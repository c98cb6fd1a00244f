#include "tests/support/test_support.h"
#include "ui/jobs.h"

#include <QApplication>
#include <QTemporaryDir>

int main(int argc, char** argv)
{
    // No test may touch the user's own cache or settings.
    const QTemporaryDir home;
    qputenv("XDG_CACHE_HOME", home.filePath("cache").toUtf8());
    qputenv("XDG_CONFIG_HOME", home.filePath("config").toUtf8());
    const QApplication application(argc, argv);
    const int status = ckptview::test::runTests(argc, argv);
    QApplication::processEvents();
    ckptview::ui::waitForJobThreads();
    return status;
}
