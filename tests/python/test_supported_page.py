def test_page_is_current(run_python):
    run_python("../../tools/supported.py", "--check")
