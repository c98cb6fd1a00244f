#include "core/formats/registry.h"
#include "core/layouts/opening.h"
#include "core/numerics/tensor_reader.h"
#include "tests/ui/driver.h"
#include "ui/dialogs/convert_dialog.h"
#include "ui/documents/file_document.h"

#include <QComboBox>
#include <QDir>
#include <QLabel>
#include <QLineEdit>
#include <QMenuBar>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QPushButton>

using namespace ckptview;
using namespace ckptview::ui;
using test::Driver;

class TestConvertDialog : public QObject {
    Q_OBJECT

    /// The dialog, opened from the menu on a small file.
    struct Opened {
        Driver driver;
        ConvertDialog* dialog = nullptr;

        Opened()
        {
            driver.open({driver.write("in.safetensors",
                {{"module.fc.weight", {1, 2}, {1.5, 70000}}, {"module.norm.weight", {2}, {3, 4}}})});
            driver.trigger("Convert");
            driver.settle();
            dialog = driver.window.findChild<ConvertDialog*>();
        }
        void type(const char* field, const QString& text)
        {
            auto* edit = dialog->findChild<QLineEdit*>(field);
            edit->clear();
            QTest::keyClicks(edit, text);
            driver.settle();
        }
        void choose(const char* field, const QString& text)
        {
            dialog->findChild<QComboBox*>(field)->setCurrentText(text);
            driver.settle();
        }
        QPushButton* button() const { return dialog->findChild<QPushButton*>("convert"); }
        void press(QAbstractButton* pressed)
        {
            QTest::mouseClick(pressed, Qt::LeftButton);
            driver.settle();
        }
        QString message() const { return dialog->findChild<QLabel*>("message")->text(); }
        QStringList column(const char* key) const
        {
            return test::columnOf(dialog->findChild<TableView*>(), key);
        }
        QStringList files() const { return QDir(driver.pathOf(".")).entryList(QDir::Files | QDir::Hidden); }
    };

private Q_SLOTS:
    void previewsAndThenWritesTheSame()
    {
        Opened opened;
        QCOMPARE(opened.column("name"), (QStringList{"fc.weight", "norm.weight"}));

        opened.choose("Format", "MindSpore");
        opened.choose("Names", "MindSpore's layers");
        opened.choose("Cast to", "float64");
        QTest::keyClicks(opened.dialog->findChild<QPlainTextEdit*>(), "^fc=head");
        opened.driver.settle();
        QCOMPARE(opened.column("name"), (QStringList{"head.weight", "norm.gamma"}));
        QCOMPARE(opened.column("guess"), (QStringList{"", "guess"}));
        QCOMPARE(opened.files(), QStringList{"in.safetensors"});

        opened.press(opened.button());
        const auto written = openCheckpoint(opened.driver.pathOf("in.ckpt").toStdString());
        QCOMPARE(written->tensors.at(1).path, "norm.gamma");
        QCOMPARE(written->array(tensorIdAt(0)).dtype, DType::Float64);
        QCOMPARE(TensorReader(written->array(tensorIdAt(0))).readDoubles(0, 2), (std::vector{1.5, 70000.0}));
    }

    void saysWhyItCannotWrite()
    {
        Opened opened;
        opened.type("Only", "(");
        QVERIFY(opened.message().contains("not a valid regular expression"));
        QVERIFY(!opened.button()->isEnabled());

        opened.type("Only", "fc");
        opened.choose("Cast to", "float16");
        opened.press(opened.button());
        QVERIFY(opened.message().contains("overflow float16"));

        opened.type("Save as", "in.safetensors");
        opened.press(opened.button());
        QVERIFY(opened.message().contains("never written over"));
        QCOMPARE(opened.files(), QStringList{"in.safetensors"});
    }

    void asksBeforeReplacing()
    {
        Opened opened;
        const auto path = opened.driver.write("in.pth", {{"mine", {1}, {1}}}).toStdString();
        for (const auto answer : {QMessageBox::No, QMessageBox::Yes}) {
            opened.press(opened.button());
            opened.press(opened.dialog->findChildren<QMessageBox*>().last()->button(answer));
            QCOMPARE(
                openCheckpoint(path)->tensors.at(0).path, answer == QMessageBox::No ? "mine" : "fc.weight");
        }
    }

    void cancelLeavesNothingAndKeepsTheDialog()
    {
        Opened opened;
        // No event is handled between the two, so the work cannot have ended.
        opened.button()->click();
        opened.dialog->reject();
        opened.driver.settle();
        QVERIFY(opened.message().startsWith("Cancelled"));
        QVERIFY(opened.dialog->isVisible());
        QCOMPARE(opened.files(), QStringList{"in.safetensors"});
    }

    void savesTheSelectedTensor()
    {
        Driver driver;
        driver.open({driver.write("in.safetensors", {{"a", {1}, {1}}, {"b", {2}, {3, 4}}})}, "tensors");
        driver.window.workspace().current()->select("b");
        driver.settle();
        // The commands learn of the selection when their menu opens.
        Q_EMIT driver.window.findChild<QMenuBar*>()->actions().first()->menu()->aboutToShow();
        driver.trigger("Save tensor as .npy", driver.pathOf("b.npy"));
        driver.settle();
        const auto written = openCheckpoint(driver.pathOf("b.npy").toStdString());
        QCOMPARE(TensorReader(written->array(tensorIdAt(0))).readDoubles(0, 2), (std::vector{3.0, 4.0}));
    }
};

CKPTVIEW_TEST(TestConvertDialog)
#include "tst_convert_dialog.moc"
