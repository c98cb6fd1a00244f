#include "tests/support/command_line.h"
#include "tests/support/test_support.h"

#include <QFile>
#include <QJsonArray>
#include <QProcess>

using namespace ckptview;

/// Runs the built ckptview-cli, for what scripts rely on: exit statuses and keys.
class TestCommands : public QObject {
    Q_OBJECT

    static test::CommandResult run(const QString& line)
    {
        std::vector<std::string> arguments;
        for (const auto& word : QProcess::splitCommand(line)) {
            arguments.push_back(word.toStdString());
        }
        return test::runCli(arguments,
            [](QProcess& process) { process.setWorkingDirectory(test::fixture("analysis").c_str()); });
    }

private slots:
    void exitsAsPromised_data()
    {
        QTest::addColumn<int>("status");
        QTest::addColumn<QString>("words");
        QTest::newRow("info run/last.pt run/warm.pt") << 0 << "SGD";
        QTest::newRow("info run/last.pt --csv --table dtypes") << 0 << "dtype,tensors,elements,bytes";
        QTest::newRow("tensors nan.pt --stats --csv --filter 2.bias") << 0 << "mean,std,l2,zeros,nan,inf";
        QTest::newRow("values nan.pt 2.bias") << 0 << "nan";
        QTest::newRow("check run/last.pt") << 0 << "every value";
        QTest::newRow("check nan.pt") << 1 << "2 NaN";
        QTest::newRow("diff run/last.pt scale_fell.pt") << 0 << "scaler/scale";
        QTest::newRow("diff run/last.pt exploded.pt") << 1 << "1 of 9 tensors changed";
        QTest::newRow("diff run/last.pt exploded.pt --atol 60") << 0 << "within the tolerances";
        QTest::newRow("run run/last.pt nan.pt --no-cache") << 0 << "First trouble at nan.pt";
        QTest::newRow("info absent.pt") << 2 << "absent.pt";
        QTest::newRow("info run/figures.json") << 2 << "figures.json";
        QTest::newRow("info nan.pt --rules run/figures.json") << 2 << "figures.json";
        QTest::newRow("info nan.pt --model nothing") << 2 << "no network at";
        QTest::newRow("tensors nan.pt --filter [") << 2 << "regular expression";
        QTest::newRow("values nan.pt nothing") << 2 << "no tensor";
        QTest::newRow("diff nan.pt") << 2 << "required";
        QTest::newRow("diff nan.pt nan.pt --map x") << 2 << "REGEX=REPLACEMENT";
        QTest::newRow("info run") << 2 << "view them together with `run`";
        QTest::newRow("values nan.pt none") << 2 << "`ckptview-cli tensors` lists";
        QTest::newRow("convert ../pytorch/lost_storage.pt o.pt --dry-run") << 2 << "--skip-damaged";
        QTest::newRow("run absent") << 2 << "absent";
    }

    void exitsAsPromised()
    {
        QFETCH(int, status);
        QFETCH(QString, words);
        const auto [seen, output, errors] = run(QTest::currentDataTag());
        QCOMPARE(seen, status);
        QVERIFY2((status == 2 ? errors : output).contains(words), qPrintable(output + errors));
        QCOMPARE(status == 2 ? output : errors, "");
    }

    void aFullStandardErrorChangesNoStatus()
    {
        if (!QFile::exists("/dev/full")) {
            QSKIP("This system has no device that is always full");
        }
        const auto full = [](QProcess& process) { process.setStandardErrorFile("/dev/full"); };
        QCOMPARE(test::runCli({"info", test::fixture("absent.pt")}, full).status, 2);
        // It warns that the file holds two networks.
        const std::vector<std::string> warned{"values", test::fixture("pytorch/module.pt"), "head.bias"};
        const auto usual = test::runCli(warned);
        QVERIFY(!usual.errors.isEmpty());
        const auto muffled = test::runCli(warned, full);
        QCOMPARE(muffled.status, 0);
        QCOMPARE(muffled.output, usual.output);
    }

    void jsonKeepsItsKeys_data()
    {
        QTest::addColumn<QString>("arguments");
        QTest::addColumn<QString>("keys");
        const auto row = [](const char* arguments, const char* place, const char* keys) {
            QTest::addRow("%s", place) << arguments << keys;
        };
        row("info nan.pt", "files",
            "format tensors model dtypes groups cross_cuts memory epoch step optimizers schedulers "
            "grad_scaler metadata warnings parts config");
        row("info nan.pt", "files/parts", "file role bytes note");
        row("info nan.pt", "files/model", "path prefix tensors elements parameters buffers bytes");
        row("info nan.pt", "files/memory", "inference_bytes training_bytes");
        row("info nan.pt", "files/groups", "name tensors elements bytes");
        row("info nan.pt", "files/optimizers/param_groups", "lr params names names_basis");
        row("info nan.pt", "files/grad_scaler",
            "path scale growth_factor backoff_factor growth_interval growth_tracker");
        row("info kinds.pt", "files/schedulers", "path kind state");
        row("tensors nan.pt", "tensors", "path name role dtype shape elements bytes tied_to stats");
        row("tensors nan.pt --stats", "tensors/stats", "min max mean std l2 zeros nan inf");
        row("values nan.pt model/2.bias", ".", "dtype shape values");
        row("check nan.pt", "findings", "code severity path message");
        row("diff run/last.pt nan.pt", "./tensors",
            "name status dtype_a dtype_b shape_a shape_b non_finite_a non_finite_b max_abs rel_l2 cosine "
            "hint");
        row("diff run/last.pt nan.pt", "settings", "key a b");
        row("diff run/last.pt nan.pt", "summary", "identical changed");
        row("run run --no-cache", "checkpoints",
            "file epoch step lr loss_scale weight_l2 rel_change non_finite suspect error");
    }

    /// A row's name is the way to an object; a list stands for its first item.
    void jsonKeepsItsKeys()
    {
        QFETCH(QString, arguments);
        QFETCH(QString, keys);
        auto object = run(arguments + " --json").json();
        QCOMPARE(object["schema"].toInt(), 1);
        for (const auto& key : QString(QTest::currentDataTag()).remove('.').split('/', Qt::SkipEmptyParts)) {
            const auto value = object.value(key);
            object = (value.isArray() ? value[0] : value).toObject();
        }
        for (const auto& key : keys.split(' ')) {
            QVERIFY2(object.contains(key), qPrintable(key));
        }
    }
};

CKPTVIEW_TEST(TestCommands)
#include "commands_test.moc"
