#include "core/io/output_file.h"
#include "core/io/text.h"
#include "core/python/port_imports.h"
#include "core/python/unified_diff.h"
#include "tests/support/test_support.h"

#include <QFile>
#include <QFileInfo>
#include <QTemporaryDir>

#include <filesystem>

#ifndef _WIN32
#include <unistd.h>
#endif

using namespace ckptview;

class TestPortImports : public QObject {
    Q_OBJECT

    std::unique_ptr<QTemporaryDir> m_folder;

    std::string root() const { return m_folder->path().toStdString(); }

    std::string put(const std::string& name, const std::string& text = "import torch\n") const
    {
        auto path = joinPath(root(), name);
        makeFolders(folderOf(path));
        writeFile(path, text);
        return path;
    }

    QStringList changedBy(const PortPlan& plan) const
    {
        QStringList names;
        for (const auto& file : plan.files) {
            names << QString::fromStdString(file.path.substr(root().size() + 1));
        }
        return names;
    }

private slots:
    void init() { m_folder = std::make_unique<QTemporaryDir>(); }

    void planningWritesNothingAndWritingSettlesIt()
    {
        const auto path = put("train.py");
        QVERIFY(QFile::setPermissions(path.c_str(), QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner));
        const auto permissions = QFile::permissions(path.c_str());
        const auto plan = planPort(root(), {});
        QCOMPARE(test::contentsOf(path), "import torch\n");

        writePorted(plan.files.at(0));
        QCOMPARE(test::contentsOf(path), "import mindtorch.torch as torch\n");
        QCOMPARE(QFile::permissions(path.c_str()), permissions);
        QVERIFY(planPort(root(), {}).files.empty());
    }

    void writingKeepsTheOwner()
    {
        const auto path = put("train.py");
#ifdef _WIN32
        QSKIP("A file takes its rights from its folder here");
#else
        if (::chown(path.c_str(), 1234, 5678) != 0) {
            QSKIP("Only root may give a file away");
        }
#endif
        writePorted(planPort(root(), {}).files.at(0));
        QCOMPARE(test::contentsOf(path), "import mindtorch.torch as torch\n");
        QCOMPARE(QFileInfo(path.c_str()).ownerId(), 1234U);
        QCOMPARE(QFileInfo(path.c_str()).groupId(), 5678U);
    }

    void writingKeepsAHardLink()
    {
        const auto path = put("train.py");
        const auto link = joinPath(root(), "train.txt");
        std::filesystem::create_hard_link(path, link);
        writePorted(planPort(root(), {}).files.at(0));
        QVERIFY(identityOf(path) == identityOf(link));
        QCOMPARE(test::contentsOf(link), "import mindtorch.torch as torch\n");
    }

    void aReadOnlyFileIsLeftAlone()
    {
        const auto path = put("train.py");
        QVERIFY(QFile::setPermissions(path.c_str(), QFile::ReadOwner));
        QVERIFY(test::errorOf([&] { writePorted(planPort(root(), {}).files.at(0)); }).contains("read-only"));
        QCOMPARE(test::contentsOf(path), "import torch\n");
    }

    void anEditMadeMeanwhileIsNotOverwritten()
    {
        const auto path = put("a.py");
        const auto plan = planPort(root(), {});
        put("a.py", "edited");
        QVERIFY(test::errorOf([&] { writePorted(plan.files.at(0)); }).contains("changed"));
        QCOMPARE(test::contentsOf(path), "edited");
    }

    void passesOverWhatIsNotTheProjectsSource()
    {
        for (const auto* name : {"a.py", "a.pyi", "notes.txt", ".git/a.py", "env/pyvenv.cfg", "env/a.py",
                 "lib/site-packages/a.py"}) {
            put(name);
        }
        QVERIFY(QFile::link(m_folder->path(), m_folder->filePath("loop")));
        QVERIFY(QFile::link(m_folder->filePath("env/a.py"), m_folder->filePath("link.py")));
        const auto plan = planPort(root(), {});
        QCOMPARE(changedBy(plan), QStringList({"a.py", "a.pyi"}));
        // Qt's links are shortcuts on Windows.
        QCOMPARE(plan.warnings.size(), QFileInfo(m_folder->filePath("link.py")).isSymbolicLink() ? 1U : 0U);
    }

    void excludes_data()
    {
        QTest::addColumn<QString>("pattern");
        QTest::addColumn<QStringList>("changed");
        QTest::newRow("a name at any depth") << "data.py" << QStringList{"net.py", "src/io/load.py"};
        QTest::newRow("a path") << "./src/data.py" << QStringList{"data.py", "net.py", "src/io/load.py"};
        QTest::newRow("a folder") << "src/" << QStringList{"data.py", "net.py"};
        QTest::newRow("a wildcard") << "*a*.py" << QStringList{"net.py"};
        QTest::newRow("two stars") << "**/data.py" << QStringList{"net.py", "src/io/load.py"};
        QTest::newRow("an absolute path") << "ROOT/src/io" << QStringList{"data.py", "net.py", "src/data.py"};
    }

    void excludes()
    {
        QFETCH(QString, pattern);
        for (const auto* name : {"data.py", "net.py", "src/data.py", "src/io/load.py"}) {
            put(name);
        }
        const auto plan =
            planPort(root(), {.excludes = {pattern.replace("ROOT", m_folder->path()).toStdString()}});
        QTEST(changedBy(plan), "changed");
        QVERIFY(plan.warnings.empty());
    }

    void onlyAnExclusionThatMatchesNothingIsReported()
    {
        put("src/data.py");
        const auto plan = planPort(root(), {.excludes = {"src", "data.py", "dta.py"}});
        QCOMPARE(joined(plan.warnings, "|"), "the exclusion \"dta.py\" matches nothing");
    }

    void aBrokenFileIsNamedAndStopsNothing()
    {
        put("bad.py", "import torch\n'''");
        put("good.py");
        const auto plan = planPort(root(), {});
        QCOMPARE(changedBy(plan), QStringList{"good.py"});
        QVERIFY(contains(plan.warnings.at(0), "bad.py: on line 2"));
    }

    void takesOneFileButNotAMissingOne()
    {
        QVERIFY(planPort(put("src/a.py"), {}).files.at(0).diff.starts_with("--- a/a.py\n"));
        QVERIFY(test::errorOf([&] { planPort(root() + "/absent", {}); }).contains("absent"));
    }

    // The hunks are those of GNU `diff -u`.
    void diffsHaveThreeLinesOfContext()
    {
        QCOMPARE(unifiedDiff("a b.py", "a\r\nb\n3\n4\n5\n6\n7\n8\n9\nc", "A\r\nB\n3\n4\n5\n6\n7\n8\n9\nC"),
            "--- a/a b.py\t\n+++ b/a b.py\t\n"
            "@@ -1,5 +1,5 @@\n-a\r\n-b\n+A\r\n+B\n 3\n 4\n 5\n"
            "@@ -7,4 +7,4 @@\n 7\n 8\n 9\n-c\n\\ No newline at end of file\n+C\n\\ No newline at end of "
            "file\n");
    }

    void hunksThatTouchAreJoined()
    {
        QCOMPARE(unifiedDiff("\".py", "a\n2\n3\n4\n5\n6\n7\nb\n", "A\n2\n3\n4\n5\n6\n7\nB\n"),
            "--- \"a/\\042.py\"\n+++ \"b/\\042.py\"\n@@ -1,8 +1,8 @@\n-a\n+A\n 2\n 3\n 4\n 5\n 6\n "
            "7\n-b\n+B\n");
    }
};

CKPTVIEW_TEST(TestPortImports)
#include "port_imports_test.moc"
